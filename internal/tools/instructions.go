package tools

import (
	"fmt"
	"slices"
	"strings"
)

const (
	lasting   = "It is private to you and outlasts this conversation: keep in it what you will need to know later."
	reference = "It outlasts this conversation and is for reference: you cannot change it."

	oneSubject = "Keep one file for each subject, with a name that says what is in it, and group files in folders."
	answer     = "Answer from what the file says, not from what you remember of it."
	summaries  = "Save conclusions and short summaries, not raw pages, logs or tool output."
	noSecrets  = "Never save passwords, keys, tokens or other credentials."
	whenFull   = "Space is limited. Split a file that grows too large. If the store is full, remove only what you are sure " +
		"is no longer needed; if there is nothing like that, stop and tell the user."
)

// Instructions tell a model how to use the store. They name only the tools on offer.
func (s *Set) Instructions() string {
	points := []string{"Paths are relative to the top of the store, with / between folders, as in projects/launch.md."}
	add := func(format string, names ...string) {
		var offered []any
		for _, name := range names {
			if !s.offers(name) {
				return
			}
			offered = append(offered, s.prefix+name)
		}
		points = append(points, fmt.Sprintf(format, offered...))
	}
	add("%s shows what is there.", listFiles)
	add("Before you answer from earlier work, look for it with %s, then open what you find with %s.", searchContent, readFile)
	add(answer)
	add("To learn which of many items are already recorded, give them to %s.", checkLines)
	if !slices.ContainsFunc(s.tools, func(t tool) bool { return t.effect != reads }) {
		return bulleted("You have a store of files. "+reference, points...)
	}
	add(oneSubject)
	add("Start a file with %s, which makes its folders too. It replaces all that an existing file holds.", writeFile)
	add("Add news to a subject's file with %s, and begin each entry with its date.", appendFile)
	add("When a note is wrong or out of date, correct those lines with %s. Do not add a second note that contradicts it.", replaceLines)
	add("Retire a note that is finished with by moving it under archive/ with %s.", moveFile)
	return bulleted("You have a store of files. "+lasting, append(points, summaries, noSecrets, whenFull)...)
}

// ShellInstructions are for an agent that has a shell, and the namespace mounted on dir.
func ShellInstructions(dir string, readOnly bool) string {
	intro := fmt.Sprintf("You have a store of files in the directory %q. ", dir)
	points := []string{
		"It is an ordinary directory: use your usual commands, with paths relative to it.",
		"Before you answer from earlier work, look for it with grep -ril, then read what you find.",
		answer,
	}
	if readOnly {
		return bulleted(intro+reference, points...)
	}
	return bulleted(intro+lasting, append(points,
		"Files are saved as you write them. Files outside this directory may not last.",
		oneSubject,
		"Append news to a subject's file, and begin each entry with its date.",
		"When a note is wrong or out of date, edit those lines. Do not add a second note that contradicts it.",
		"Retire a note that is finished with by moving it under archive/.",
		summaries, noSecrets, whenFull,
		"df shows the room that is left. A command that fails for lack of space or quota may leave a file cut short, so check it.",
	)...)
}

func bulleted(intro string, points ...string) string {
	return intro + "\n\n- " + strings.Join(points, "\n- ") + "\n"
}
