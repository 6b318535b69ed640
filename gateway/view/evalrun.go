package view

// EvalRequest says how to run a suite. Every field is optional.
type EvalRequest struct {
	Params map[string]string `json:"params,omitempty"`
	// Only keeps the cases whose names hold this text.
	Only   string `json:"only,omitempty"`
	Repeat int    `json:"repeat,omitempty"`
}

// EvalEvent is news of a suite's run: first Suite, then each Case, and last Result.
type EvalEvent struct {
	Suite  *Suite       `json:"suite,omitempty"`
	Case   *CaseResult  `json:"case,omitempty"`
	Result *SuiteResult `json:"result,omitempty"`
}
