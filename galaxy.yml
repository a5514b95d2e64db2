---
namespace: trimtab
name: k8s
version: 0.1.0
readme: README.md
description: Install routers and operators on Kubernetes, and learn why when they do not come up
authors:
  - The Trimtab maintainers
license:
  - GPL-3.0-or-later
tags: [cloud, infrastructure, kubernetes, openshift, operator]
build_ignore:
  - .*
  - "*.tar.gz"
  - "*/__pycache__"
  - Containerfile
  - Makefile
  - benchmarks
  - build
  - dist
  - examples
  - image
  - molecule
  - monitoring
  - pyproject.toml
  - runner
  - tests
