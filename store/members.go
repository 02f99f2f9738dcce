package store

import "time"

// Member is one of the mounts that share a namespace.
type Member struct {
	ID    Token
	Owner string // describes it to people
	// Beat rises with each report, so that a late one cannot replace a newer.
	Beat    int64
	Renewed time.Time // by the database's clock
	// Seen is a commit that its users can see.
	Seen int64
	// Locks are the file locks that it holds or waits for.
	Locks []byte
}

// Attendance is what a member does, in this order. The zero Attendance only looks.
type Attendance struct {
	// Holder is the authority for Expel and Join, which do nothing unless it has the lease.
	Holder Token
	Expel  []Token
	// Join adds Member if it is missing.
	Join bool
	// Member, unless its ID is zero, replaces the one of that ID if that has a lower Beat.
	Member
	// Quit removes Member.
	Quit bool
	// Ring hints to listeners.
	Ring bool
}
