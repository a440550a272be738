# Paste this at https://api.slack.com/apps under "Create New App", "From a manifest".
display_information:
  name: syncsleuth
  description: Says what Argo CD did to your tests and Applications, with the proof and the fix.
features:
  bot_user:
    display_name: syncsleuth
oauth_config:
  scopes:
    bot:
      # To post messages and edit them.
      - chat:write
      # To look for a message whose post timed out, or was cut off by a crash. Without these two it is posted again.
      # A private channel needs groups:read and groups:history for the same.
      - channels:read
      - channels:history
settings:
  org_deploy_enabled: false
  socket_mode_enabled: false
  token_rotation_enabled: false
