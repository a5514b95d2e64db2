---
apiVersion: demo.example.com/v1
kind: Greeting
metadata:
  name: hello
spec:
  greetingLanguage: Klingon
