// Package report has the JSON shapes that --json prints and the HTTP API sends alike.
package report

import (
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/fsmount/fsmount/namespace"
	"github.com/fsmount/fsmount/quota"
)

// File describes a path.
type File struct {
	Path string `json:"path"`
	// EscapedPath is set only for a path that is not UTF-8, which JSON cannot hold. It is escaped as in a URL.
	EscapedPath string `json:"escapedPath,omitempty"`
	Name        string `json:"name"`
	Kind        string `json:"kind"`
	Size        int64  `json:"size"`
	// Mtime is in milliseconds since 1970.
	Mtime int64  `json:"mtime"`
	Mode  uint32 `json:"mode"`
	// Version is null where the backend has none.
	Version *int64 `json:"version"`
	Target  string `json:"target,omitempty"`
}

// FileOf describes info.
func FileOf(info namespace.FileInfo) File {
	f := File{
		Path: info.Path, Name: info.Path[strings.LastIndexByte(info.Path, '/')+1:], Kind: info.Kind(), Size: info.Size,
		Mtime: info.ModTime.UnixMilli(), Mode: info.Permissions(), Target: info.Target,
	}
	if info.Version != 0 {
		f.Version = &info.Version
	}
	if !utf8.ValidString(info.Path) {
		f.EscapedPath = strings.ReplaceAll(url.QueryEscape(info.Path), "+", "%20")
	}
	return f
}

// Appended describes a file after records were appended to it.
func Appended(added namespace.Appended) any {
	if added.ModTime.IsZero() { // there was nothing to add, and there is no file to describe
		return map[string]any{"path": added.Path, "size": 0, "version": nil, "records": 0}
	}
	return struct {
		File
		Records int `json:"records"`
	}{FileOf(added.FileInfo), added.Records}
}

// Usage is what a namespace holds and may hold.
type Usage struct {
	quota.Usage
	quota.Limits
	// HistoryBytes is left out where it is not measured.
	HistoryBytes *int64 `json:"historyBytes,omitempty"`
}

// Limits are a namespace's settings.
type Limits struct {
	quota.Limits
	HistorySeconds float64 `json:"historySeconds"`
}

// LimitsOf returns the settings in info.
func LimitsOf(info namespace.Info) Limits { return Limits{info.Limits, info.History.Seconds()} }

// Namespace is a row of a listing.
type Namespace struct {
	Name namespace.Name `json:"name"`
	Usage
	Changed time.Time `json:"changed"`
	Owner   string    `json:"owner"`
	Unclean bool      `json:"unclean"`
}

// Namespaces describes each of infos.
func Namespaces(infos []namespace.Info) []Namespace {
	rows := make([]Namespace, len(infos))
	for i, info := range infos {
		rows[i] = Namespace{info.Name, Usage{Usage: info.Usage, Limits: info.Limits}, info.Changed.UTC(), info.Owner, info.Unclean}
	}
	return rows
}

// Files describes each of infos.
func Files(infos []namespace.FileInfo) []File {
	files := make([]File, len(infos))
	for i, info := range infos {
		files[i] = FileOf(info)
	}
	return files
}
