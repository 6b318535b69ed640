rules:
  - {caller: classifier, match: '(?s)Shall I.*<message>\nyes', json: {route: ops}}
  - {caller: classifier, match: '<message>\n(deploy|greet)', json: {route: ops}}
  - {caller: classifier, match: '<message>\nhello', json: {route: small talk, reply: Hi!}}
  - {caller: classifier, match: '<message>\nrelease (\S+)', json: {route: run release, vars: {version: "{1}"}}}
  - {caller: classifier, match: '<message>\nboth', json: {strategy: parallel, steps: [{agent: writer}, {agent: ops}]}}
  - {caller: classifier, match: '<message>\nevery', json: {route: on a timer, schedule: 0 8 * * *}}
  - {caller: classifier, match: '<message>\ngarble', text: no plan}
  - {caller: classifier, json: {route: writer, reason: It is about words.}}

  - {caller: ops, match: 'deploy (\S+)', calls: [{tool: deploy, args: {version: "{1}"}}]}
  - {caller: ops, match: greet, calls: [{tool: greet, args: {}}]}
  - {caller: ops, result: "", text: "It said: {result}"}
  - {caller: lead, match: lawyer, calls: [{tool: hand_over, args: {to: oncall, note: Legal.}}]}
  - {caller: writer, match: slowly, delay: 1h, text: Late.}

  - {caller: judge, match: 'criterion: It breaks', error: overloaded}
  - {caller: judge, match: 'criterion: It rambles', text: 'I would say pass.'}
  - {caller: judge, match: 'criterion: It is bare', json: {verdict: pass}}
  - {caller: judge, match: '(?s)team: Hi!.*criterion: It greets', json: {verdict: pass, reason: It says hi.}}
  - {caller: judge, json: {verdict: fail, reason: Nothing shows it.}}

  - text: "Words on {text}"
