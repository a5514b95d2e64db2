---
galaxy_info:
  author: The Trimtab maintainers
  description: Install, upgrade or remove Kubernetes operators from a list
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
dependencies: []
