package store

// SmallFile is the size up to which an inode is always loaded with its extents.
const SmallFile = 1 << 20

// Query asks for rows. Its parts add up, and each may be left out.
type Query struct {
	// Name selects the namespace if ID is zero.
	Name string
	ID   ID
	// AsOf is the commit to read (ErrGone); zero means the newest.
	AsOf int64

	// From, if set, asks for that inode, and then for each entry and inode met
	// on following Path from it, as far as the names exist.
	From Ino
	Path []string
	// Content adds the blocks of the inode at the end of Path, if the whole of
	// Path exists and that is a small file.
	Content bool
	// Dirs asks for every entry of these directories, with its inode.
	Dirs []Ino
	// Inodes asks for these inodes with their extents, whatever their size.
	Inodes []Ino
	// Orphans adds to Inodes those with Nlink 0 in the newest commit.
	Orphans bool
	// Ancestry asks for the entries that name these inodes, those that name
	// their parents, and so on up to the root. It brings no inodes.
	Ancestry []Ino
	// Since, if set, asks for the inodes and entries that hold at AsOf and were
	// born after that commit (ErrGone), and fills Rows.Before.
	Since int64
	// SinceCommit, if set, must be the id of commit Since (ErrGone).
	SinceCommit Token
	// All asks for every inode, entry and extent.
	All bool
}

// Rows answers a Query, in no particular order. Asked for by one part only, no
// row comes twice, except that an inode and its extents may come once per name.
type Rows struct {
	Head    Head // always the newest
	Inodes  []Inode
	Entries []Entry
	Extents []Extent
	Blocks  []Block
	// Before holds the rows that held at Query.Since and no longer do at Query.AsOf.
	Before struct {
		Inodes  []Inode
		Entries []Entry
	}
}

// ExtentKey names a live extent.
type ExtentKey struct {
	Ino Ino
	Off int64
}

// Batch is the net effect of some changes. No key occurs twice in one list.
type Batch struct {
	Namespace ID
	Base      Moment
	ID        Token
	Author    Author
	// Holder or Turn is the authority to commit, and must match the lease. With
	// neither, the lease must be free.
	Holder, Turn Token
	Ledger       Ledger
	// Erased, if set, must still be Head.Erased (ErrMoved). It is for a batch that borrows content from the past.
	Erased *int64

	// Inodes replace any live rows of the same number. They include the inode
	// of every entry and extent that the batch adds.
	Inodes []Inode
	// DropInodes ends these inodes and all their extents.
	DropInodes []Ino
	// Entries replace any live rows of the same parent and name. One with Ino 0
	// only ends that row.
	Entries []Entry
	// DropExtents are ended before Extents are added.
	DropExtents []ExtentKey
	Extents     []Extent
	// Blocks and the blocks of Stages are the new content.
	Blocks []Block
	Stages []Token
}
