name: platform
listen: 127.0.0.1:0
models:
  default: {provider: script, script: rules.yaml, price: {input: 3, output: 15}}
people:
  ana: {roles: [admin], token: "${ANA}"}
  ben: {roles: [oncall], token: "${BEN}"}
  cleo: {token: "${CLEO}"}
  dev: {token: "${DEV}", telegram: 1001}
principal: {id: lead, soul: You lead a small platform team.}
specialists:
  - {id: ops, name: Operations, soul: You run production., capabilities: [deploys, incidents], tools: {allow: [deploy]}}
  - {id: writer, name: Writer, soul: You write clearly., capabilities: [announcements]}
tools:
  deploy:
    description: Deploy a version.
    run: ["${SELF}", deploy, "{version}"]
    params:
      version: {pattern: '^[\w.]+$'}
    approval: {from: [oncall]}
pipelines:
  release:
    description: Write the notes, ship and tell everyone.
    allow: [everyone]
    inputs: {version: string}
    steps:
      - {id: notes, agent: writer, task: "Write notes for {version}"}
      - {id: ship, tool: deploy, args: {version: "{version}"}}
      - {id: tell, agent: writer, task: "Announce {version}"}
  survey:
    allow: [everyone]
    steps:
      - {id: where, question: {text: "Which regions?", choices: [eu, us, asia], multiple: true}}
  sign-off:
    allow: [everyone]
    steps:
      - {id: both, approval: {text: Go ahead?, from: [ana, ben], quorum: 2}}
  maze:
    allow: [everyone]
    steps:
      - {id: hello, agent: writer, task: Greet them, reply: true}
      - {id: each, agent: writer, for_each: '["a", "b"]', task: "Describe {item}"}
      - {id: flaky, agent: writer, task: break, retry: {attempts: 2, backoff: 1ms}, on_error: skip, depends_on: [hello]}
      - {id: fix, agent: ops, task: Mend it, depends_on: [each, flaky]}
      - {id: review, agent: writer, task: "{fix.output} Give a verdict", on_fail: fix}
      - {id: never, tool: deploy, args: {version: "0"}, when: "false", on_error: {run: tidy}}
      - {id: child, pipeline: survey, depends_on: [never, fix]}
      - {id: tidy, agent: ops, task: Tidy up}
webhooks:
  - {path: /hook, verify: bearer, secret: "${HOOK}", when: 'body.ref == "main"', pipeline: release, vars: {version: body.version}}
cron:
  weekly: {schedule: 0 8 1 1 *, steps: [{agent: writer, task: Sum up the week.}]}
