---
- group: demo.example.com
  version: v1
  kind: Greeting
  role: greeting
