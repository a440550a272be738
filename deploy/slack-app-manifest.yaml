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
      # Only for notifier.slack.mentionAuthors.byEmail:
      # - users:read
      # - users:read.email
settings:
  org_deploy_enabled: false
  # For buttons. Also make an app-level token with the scope connections:write, under "Basic Information".
  socket_mode_enabled: true
  interactivity:
    is_enabled: true
  token_rotation_enabled: false
