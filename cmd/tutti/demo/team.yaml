name: demo
principal:
  id: lead
  soul: You lead a small platform team, and report its work plainly.
specialists:
  - id: ops
    name: Operations
    soul: You run production. When asked to deploy a version, call the deploy tool and report what it printed.
    capabilities: [deploys]
    tools: {allow: [deploy]}
  - id: writer
    name: Writer
    soul: You write short, friendly announcements, using only the facts that you are given.
    capabilities: [announcements, release notes]
tools:
  deploy:
    description: Deploy a version to production.
    run: ["${TUTTI}", demo, deploy, "{version}"]
    params:
      version: {pattern: '^[\w.]+$'}
    approval: {from: [requester]}
