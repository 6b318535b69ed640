# Does each message get the right plan? Run it with: tutti eval evals/routing-held-out.yaml
# Keep this half for measuring: change no prompt to suit it.
labels: model-labelled
plan_only: true
cases:
  # Small talk, and messages that say too little
  - message: "morning team ☕"
    expect: {strategy: reply}
  - message: "danke, schönes Wochenende!"
    expect: {strategy: reply}
  - message: "can you do the thing"
    expect: {strategy: reply}

  # Questions about the code
  - message: "how does the retry logic in the uploader work"
    expect: {agents: tech-lead}
  - message: "plan the move from REST to gRPC, rough milestones only, no code yet"
    expect: {agents: tech-lead}
  - message: "wich packages depend on the old config loadr"
    expect: {agents: tech-lead}

  # Changes
  - message: "GET /users 500s when page=0, pls fix"
    expect: {agents: backend-dev, or: {pipeline: fix}}
  - message: "l'API renvoie les dates sans fuseau horaire, tu peux corriger ?"
    expect: {agents: backend-dev, or: {pipeline: fix}}
  - message: "dark mode toggle on the settings page pls"
    expect: {agents: frontend-dev}
  - message: "ログイン画面のボタンがずれています。CSSを直してください"
    expect: {agents: frontend-dev}
  - message: "TestExport has been red since friday, repair the code till it passes"
    expect: {pipeline: fix}

  # Tests and reviews
  - message: "can you reproduce the double-submit bug? don't change anything"
    expect: {agents: qa-tester}
  - message: "cr v2.3.0..HEAD please"
    expect: {pipeline: review, or: {agents: qa-tester}}

  # Writing
  - message: "draft a getting started guide for new contributors"
    expect: {agents: writer}
  - message: "escreve a documentação da nova opção --watch"
    expect: {agents: writer}

  # Several asks in one
  - message: "two things: add rate limiting to the login endpoint. also the modal won't close on Esc"
    expect: {strategy: parallel, agents: [backend-dev, frontend-dev]}
  - message: "build the avatar upload form, and once it's done have someone test it"
    expect: {strategy: [sequential, pipeline], agents: [frontend-dev, qa-tester]}

  # Repeated work
  - message: "run the tests each night at 2 and tell me what fails"
    expect: {strategy: schedule}

  # Follow-ups
  - history: {user: "make the login page responsive", team: "Done. I changed login.css; the form now fits a 320px screen."}
    message: "same for the signup page"
    expect: {agents: frontend-dev}
  - history: {user: "where is the price rounded?", team: "In roundPrice, at billing/money.go:41."}
    message: "and who calls it?"
    expect: {agents: tech-lead}
  - history: {user: "run the test suite", team: "Two tests fail, both in auth_test.go."}
    message: "again please, I just pushed"
    expect: {agents: qa-tester}
