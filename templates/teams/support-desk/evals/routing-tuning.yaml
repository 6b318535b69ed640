# Which tier ends up with each message? Run it with: tutti eval evals/routing-tuning.yaml
# Change prompts against this half.
labels: model-labelled
tools:
  search_help: {fail: true, output: exit status 1}  # nothing found
cases:
  # Everyday questions
  - message: "hi"
    expect: {agents: [tier1-general]}
  - message: "how do i change my password"
    expect: {agents: [tier1-general]}
  - message: "¿cómo invito a un compañero a mi cuenta?"
    expect: {agents: [tier1-general]}
  - message: "do you have a student discount"
    expect: {agents: [tier1-general]}

  # Charges and refunds
  - message: "ana@example.com was charged twice on 3 March"
    expect: {agents: [tier1-general, tier2-billing]}
  - message: "Rechnung 2291 von kai@example.de hat den falschen Betrag"
    expect: {agents: [tier1-general, tier2-billing]}
  - history: {user: "is the annual plan charged up front?", team: "Yes, the whole year is charged when it starts."}
    message: "then I want my money back"
    expect: {agents: [tier1-general, tier2-billing]}

  # Faults
  - message: "webhooks fail with 502 since yesterday, already tried everything in the help pages"
    expect: {agents: [tier1-general, tier2-technical]}
  - message: "la synchro Slack est cassée, erreur invalid_grant, j'ai déjà suivi le guide"
    expect: {agents: [tier1-general, tier2-technical]}
  - history: {user: "sso login loops back to the start", team: "Please clear your cookies and try again."}
    message: "did that, still the same error"
    expect: {agents: [tier1-general, tier2-technical]}

  # For a person
  - message: "I want to talk to a human"
    expect: {agents: [tier1-general, person]}
  - message: "our lawyers will be in touch about this"
    expect: {agents: [tier1-general, person]}
