package tools

const (
	readFile      = "read_file"
	writeFile     = "write_file"
	appendFile    = "append_file"
	replaceLines  = "replace_lines"
	listFiles     = "list_files"
	searchContent = "search_content"
	moveFile      = "move_file"
	deleteFile    = "delete_file"
	checkLines    = "check_lines"
)

// effect is the most that a tool can do to files.
type effect int

const (
	reads effect = iota
	adds
	destroys
)

type tool struct {
	name, title string
	effect      effect
	// idempotent says that a second, equal call changes nothing more.
	idempotent bool
	about      string
	params     []param
	run        func(*call) (string, error)
}

// catalog is a function so that no other command pays for it at start-up.
// A description names no other tool, since that one may be left out.
func catalog() []tool {
	path := required("path", filePath, "The file's path from the top of the store, such as notes/plans.md.")
	directory := optional("directory", folderPath, ".", `The folder to look in; "." is the whole store.`)
	return []tool{{
		name: readFile, title: "Read a file", effect: reads, run: (*call).readFile,
		about: "Read a text file. Each line comes with its number and a tab before it; those are not part of the file. " +
			"A file of over 100,000 characters has to be read in ranges of lines.",
		params: []param{
			path,
			optional("start_line", integer, nil, "The first line to show, counted from 1. Leave it out to start at the top."),
			optional("end_line", integer, nil, "The last line to show. Leave it out to go on to the end."),
		},
	}, {
		name: writeFile, title: "Write a file", effect: destroys, idempotent: true, run: (*call).writeFile,
		about: "Create a text file, or replace all that one holds. Missing folders are made. The content is stored exactly as given.",
		params: []param{
			path,
			required("content", content, "The whole text of the file."),
			optional("overwrite", boolean, true, "False refuses to replace a file that exists."),
		},
	}, {
		name: appendFile, title: "Append lines to a file", effect: adds, run: (*call).appendFile,
		about: "Add lines to the end of a text file, creating it if need be. They start on a new line, and empty lines are dropped.",
		params: []param{
			path,
			required("content", content, "The line or lines to add."),
			optional("unique", boolean, false, "True skips each line that this file already has, and repeats within the content."),
		},
	}, {
		name: replaceLines, title: "Replace lines of a file", effect: destroys, run: (*call).replaceLines,
		about: "Replace or remove a range of lines, and keep the rest of the file. Read the file first for the numbers: " +
			"an edit shifts those of the lines after it. To insert, replace a line with itself and the new lines.",
		params: []param{
			path,
			required("start_line", integer, "The first line to replace, counted from 1."),
			required("end_line", integer, "The last line to replace. It may be past the end of the file."),
			optional("content", content, "", "The new lines, without numbers. Empty removes the range."),
		},
	}, {
		name: listFiles, title: "List files", effect: reads, run: (*call).listFiles,
		about: "List files and folders with their sizes and times of change, and show how full the store is. " +
			"It shows up to 200 files and 200 folders.",
		params: []param{
			directory,
			optional("pattern", text, nil, "Show only names that match, such as *.md. It takes *, ?, [abc] and [!abc], and no slash."),
			optional("recursive", boolean, false, "True also looks inside folders."),
			optional("max_depth", integer, 3, "How many levels of folders a recursive listing enters."),
		},
	}, {
		name: searchContent, title: "Search in files", effect: reads, run: (*call).searchContent,
		about: "Find the text files that contain some text, whatever its case. For each it gives the line of the first hit, " +
			"the text around it and the number of hits.",
		params: []param{
			required("query", text, "The exact text to find. It is not a regular expression or a list of words."),
			directory,
			optional("limit", integer, 10, "The most files to return, in order of path."),
		},
	}, {
		name: moveFile, title: "Move a file", effect: destroys, run: (*call).moveFile,
		about: "Move or rename a file or a folder. Missing folders are made.",
		params: []param{
			required("src", filePath, "Its present path."),
			required("dst", filePath, "Its whole new path, name included, such as archive/plans.md."),
			optional("overwrite", boolean, false, "True replaces a file that is at the new path."),
		},
	}, {
		name: deleteFile, title: "Delete a file", effect: destroys, idempotent: true, run: (*call).deleteFile,
		about:  "Delete one file or one empty folder. You cannot undo this.",
		params: []param{path},
	}, {
		name: checkLines, title: "Check for lines", effect: reads, run: (*call).checkLines,
		about: "Say which of some lines are already a whole line of any text file, and which are not. Case counts. " +
			"Use it to skip items, such as URLs or IDs, that were recorded before.",
		params: []param{required("lines", lines, "Up to 200 lines to look for."), directory},
	}}
}
