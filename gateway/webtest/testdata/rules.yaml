rules:
  - caller: classifier
    match: '<message>\s*deploy (?P<version>[\w.]+)'
    json:
      strategy: parallel
      steps:
        - {id: ship, agent: ops, task: "Deploy {version}"}
        - {id: announce, agent: writer, task: "Announce {version}"}
  - caller: classifier
    match: compare
    json:
      strategy: parallel
      steps:
        - {id: cost, agent: ops, task: Weigh the cost}
        - {id: words, agent: writer, task: Weigh the words}
  - {caller: classifier, json: {reply: Hello.}}

  - caller: ops
    match: 'Deploy (?P<version>[\w.]+)'
    text: Deploying now.
    calls: [{tool: deploy, args: {version: "{version}"}}]
  - {caller: ops, failed: true, text: "Not deployed: {result}"}
  - {caller: ops, failed: false, text: "Done: {result}"}
  - {caller: ops, match: Not yet, text: Mended.}
  - {caller: ops, text: It costs very little., pace: 2ms}

  - {caller: writer, match: '(?s)Mended.*verdict', json: {passed: true, summary: Good.}}
  - {caller: writer, match: verdict, json: {passed: false, summary: Not yet.}}
  - {caller: writer, match: break, error: the model is away}
  - {caller: writer, match: drone, text: "on and on and on and on and on and on and on and on and on", pace: 300ms}
  - {caller: writer, match: echo, text: "{text}"}
  - {caller: writer, match: ramble, text: "one two three four five six seven eight nine ten eleven twelve", delay: 300ms, pace: 40ms}
  - {caller: writer, text: It reads well., pace: 2ms}
  - {caller: lead, text: All is **well**., pace: 2ms}
