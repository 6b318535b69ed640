models:
  default: {provider: script, script: rules.yaml, price: {input: 1, output: 1}}
  claw: {provider: openclaw, base_url: "${OUTSIDE}", api_key: claw-token-0123456789}
people:
  ana: {telegram: 1, roles: [oncall]}
  ben: {telegram: 2, roles: [oncall]}
  eve: {telegram: 3}
channels:
  telegram: {token: "1:telegram-token-0123456789", api_url: "${OUTSIDE}", allow: [ana, ben, eve]}
principal: {id: lead, soul: You lead.}
specialists:
  - {id: ops, soul: You run production., tools: [deploy, greet]}
  - {id: writer, soul: You write.}
  - {id: remote, soul: You are elsewhere., model: claw}
tools:
  deploy:
    http: {method: POST, url: "${OUTSIDE}/deploy/{version}"}
    params: {version: string}
    preview: [touch, previewed]
    lock: production
    approval: {from: [oncall], quorum: 2, to: ["telegram:-100"]}
  check: {http: {url: "${OUTSIDE}/health"}, approval: none}
  greet: {run: [cat, greeting], approval: none}
pipelines:
  release:
    allow: [oncall]
    inputs: {version: string}
    steps:
      - {id: ship, tool: deploy, args: {version: "{version}"}}
      - {id: health, tool: check, retry: {attempts: 2, backoff: 1ms}}
  survey:
    allow: [everyone]
    steps:
      - {id: pick, question: {text: "Which colour?", choices: [red, blue]}}
    output: '{"colour": "{pick.output}"}'
routers:
  desk:
    allow: [everyone]
    entry: lead
    rules: [{when: it is legal, person: [oncall]}]
webhooks:
  - path: /push
    verify: github
    secret: webhook-secret-0123456789
    when: body.ref == "main"
    pipeline: release
    vars: {version: body.after}
    notify: telegram:-100
    callback: {url: "${OUTSIDE}/callback", secret: whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5MDE=}
