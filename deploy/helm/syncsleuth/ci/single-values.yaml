notifier:
  secret: syncsleuth-slack
