params: {version: "1.0"}
tools: {deploy: "Deployed {version}."}
cases:
  - message: hello
    expect: {strategy: reply, contains: HI, not_contains: bye, matches: '^Hi!$', max_cost: 0.01, criteria: [It greets]}
  - message: both, in ${HOME} and {braces}
    expect: {strategy: parallel, agents: [ops, writer], approval: no}
  - history: {user: Is it ready?, team: "Yes. Shall I ship it?"}
    message: yes
    plan_only: true
    expect: {agents: writer, or: {agents: ops}}
  - message: release {version}
    plan_only: true
    expect: {pipeline: release, vars: {version: "{version}"}}
  - message: every day
    expect: {strategy: schedule, approval: yes}
  - message: garble
    expect: {strategy: fallback}
  - message: /agents
    expect: {contains: writer}
  - message: "@remote wipe the disk"
    tools: {openclaw: Wiped.}
    expect: {called: openclaw, contains: Wiped.}
  - pipeline: desk
    vars: {message: call my lawyer}
    expect: {agents: [lead, person], question: true}

  - name: it takes two
    as: eve
    steps:
      - message: deploy {version}
        expect: {agents: ops, approval: deploy, not_called: deploy}
      - {answer: approve, as: eve, expect: {status: refused}}
      - {answer: approve, as: ana, expect: {status: waiting, not_called: deploy}}
      - answer: approve
        as: ben
        expect: {status: completed, called: {tool: deploy, args: {version: 2.5}}, contains: Deployed 2.5.}
      - {answer: approve, expect: {status: refused}}
  - name: a no is a no
    steps:
      - {message: deploy 3}
      - {answer: deny, expect: {status: completed, not_called: "*"}}
  - name: left waiting
    message: release 4
  - name: rights are the person's own
    as: eve
    pipeline: release
    vars: {version: 5}
    expect: {status: refused, contains: may not}
  - name: a push
    tools:
      check: [{fail: true, output: "503"}, healthy]
    steps:
      - {webhook: /push, body: {ref: other}, expect: {status: ignored}}
      - {webhook: /push, body: '{"ref": "main"}', expect: {status: refused, contains: body.after}}
      - {webhook: /push, body: {ref: main, after: abc}, expect: {pipeline: release, approval: deploy}}
      - {answer: approve, expect: {called: [deploy, check], contains: healthy}}
  - name: a question
    steps:
      - {pipeline: survey, expect: {question: true, contains: colour}}
      - {answer: Blue, expect: {schema: {type: object, required: [colour], properties: {colour: {const: blue}}}}}
  - name: a real tool
    real: greet
    setup: [sh, -c, echo good day > greeting]
    teardown: [rm, greeting]
    message: greet
    expect: {contains: good day}
