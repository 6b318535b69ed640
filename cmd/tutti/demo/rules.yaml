rules:
  - caller: classifier
    match: '(?is)<message>.*?deploy (?:version )?(?P<version>\w+(?:\.\w+)*)'
    delay: 200ms
    json:
      reason: Two independent jobs, for two specialists.
      strategy: parallel
      steps:
        - {id: ship, agent: ops, task: "Deploy {version}."}
        - {id: announce, agent: writer, task: "Announce {version} and its faster search, in two lines."}
  - caller: classifier
    json: {reply: "The demo's script knows one request. Try: deploy 1.4.2"}

  - caller: ops
    match: 'Deploy (?P<version>\w+(?:\.\w+)*)\.$'
    delay: 400ms
    text: This puts {version} in production, as you asked.
    calls:
      - {tool: deploy, args: {version: "{version}"}}
  - {caller: ops, failed: true, text: "Not deployed: {result}"}
  - {caller: ops, failed: false, text: "Deployed. {result}"}

  - caller: ops
    match: List what to check
    delay: 600ms
    pace: 40ms
    text: "1. The last backup is under a day old.\n2. No incident is open.\n3. The error rate is flat."

  - caller: writer
    match: 'release notes for (?P<version>\w+(?:\.\w+)*)'
    delay: 300ms
    pace: 60ms
    text: "## {version}\n\n- **Search** answers sooner, above all in large projects.\n- Nothing needs to change on your side."
  - caller: writer
    match: 'Announce (?P<version>\S+)'
    pace: 12ms
    text: "Version {version} is here.\nSearch is faster, so you will find things sooner."

  - caller: lead
    match: '(?s)(?P<why>Not deployed[^\n]*).*(?P<news>Version \S+ is here[^<]*)'
    pace: 10ms
    text: "**{why}.** The announcement is ready for when it is:\n\n{news}"
  - caller: lead
    match: '(?P<news>Version (?P<version>\S+) is here[^<]*)'
    pace: 10ms
    text: "**{version} is live.** Here is the announcement:\n\n{news}"

  - text: "The demo's script has no words for that. Try: deploy 1.4.2"
