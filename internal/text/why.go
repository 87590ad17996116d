package text

// Why is what follows a stopped thread's status in a sentence: its reason and its
// error, where it has them.
func Why(reason, err string) (why string) {
	if reason != "" {
		why = " (" + reason + ")"
	}
	if err != "" {
		why += ": " + err
	}
	return why
}
