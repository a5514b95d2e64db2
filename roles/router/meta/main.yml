---
galaxy_info:
  author: The Trimtab maintainers
  description: Deploy HAProxy and Traefik routers from a list
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
dependencies: []
