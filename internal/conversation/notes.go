package conversation

// NotesKey is the record of what people have asked to have remembered in a
// conversation: a list of texts.
func NotesKey(conversation string) string { return "notes/" + conversation }
