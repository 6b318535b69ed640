# Which tier ends up with each message? Run it with: tutti eval evals/routing-held-out.yaml
# Keep this half for measuring: change no prompt to suit it.
labels: model-labelled
tools:
  search_help: {fail: true, output: exit status 1}  # nothing found
cases:
  # Everyday questions
  - message: "thanks for the help earlier!"
    expect: {agents: [tier1-general]}
  - message: "what are your opening hours?"
    expect: {agents: [tier1-general]}
  - message: "can i exprot my projects to csv"
    expect: {agents: [tier1-general]}
  - message: "where do I turn off the email digests"
    expect: {agents: [tier1-general]}

  # Charges and refunds
  - message: "refund ch_3Nx81 pls, they cancelled the same day"
    expect: {agents: [tier1-general, tier2-billing]}
  - message: "whats this $49 charge on my card?? i'm on the free plan"
    expect: {agents: [tier1-general, tier2-billing]}
  - message: "invoice 881 shows as unpaid but I paid it, and can you resend it"
    expect: {agents: [tier1-general, tier2-billing]}

  # Faults
  - message: "app crashes on launch after the update. reinstalling didnt help"
    expect: {agents: [tier1-general, tier2-technical]}
  - message: "API gives ECONNRESET on every upload over 10MB, docs say nothing about it"
    expect: {agents: [tier1-general, tier2-technical]}
  - history: {user: "the dashboard is a blank page", team: "The help pages suggest turning off browser extensions."}
    message: "no luck, still blank"
    expect: {agents: [tier1-general, tier2-technical]}

  # For a person
  - message: "delete all my personal data under GDPR"
    expect: {agents: [tier1-general, person]}
  - message: "someone broke into our account and downloaded the customer list"
    expect: {agents: [tier1-general, person]}
