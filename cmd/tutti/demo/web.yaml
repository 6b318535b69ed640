listen: 127.0.0.1:0
people:
  you: {roles: [admin], token: "${TOKEN}"}
pipelines:
  release:
    description: Deploy a version once its notes are written and production is checked.
    allow: [you]
    inputs:
      version: {default: 1.5.0, pattern: '^[\w.]+$'}
    steps:
      - {id: notes, agent: writer, task: "Write release notes for {version}, which makes search faster."}
      - {id: checks, agent: ops, task: "List what to check before a deploy. Use no tool.", depends_on: []}
      - {id: ship, tool: deploy, args: {version: "{version}"}, depends_on: [notes, checks]}
      - {id: announce, agent: writer, task: "Announce {version} and its faster search, in two lines."}
cron:
  weekly-notes:
    schedule: 0 8 * * MON
    steps:
      - {agent: writer, task: "Write release notes for 1.4.2, which makes search faster."}
