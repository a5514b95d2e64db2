---
greeting_language: English
greeting_words:
  English: Hello
  French: Bonjour
