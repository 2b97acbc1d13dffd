approvals:
  cron_mode: approve
security:
  approval:
    mode: ask
