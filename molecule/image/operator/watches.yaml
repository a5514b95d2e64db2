---
- group: test.trimtab.example
  version: v1
  kind: Report
  role: report
