package tools

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// asJSON writes v as Agno does: indented by two spaces, and in ASCII alone.
func asJSON(v any) (string, error) {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return "", err
	}
	ascii := make([]byte, 0, encoded.Len())
	for _, r := range strings.TrimSuffix(encoded.String(), "\n") {
		if r < utf8.RuneSelf {
			ascii = append(ascii, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			ascii = fmt.Appendf(ascii, `\u%04x`, unit)
		}
	}
	return string(ascii), nil
}

// formatSize writes a size as Agno does: 1023B, 1.5KB, and so on up to GB.
func formatSize(bytes int64) string {
	const step = 1024
	if bytes < step {
		return strconv.FormatInt(bytes, 10) + "B"
	}
	size, units := float64(bytes)/step, []string{"KB", "MB", "GB"}
	for size >= step && len(units) > 1 {
		size, units = size/step, units[1:]
	}
	return strconv.FormatFloat(size, 'f', 1, 64) + units[0]
}
