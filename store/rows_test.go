package store

import (
	"testing"

	"github.com/fsmount/fsmount/quota"
)

func TestInodeUsage(t *testing.T) {
	attribute := Xattrs("").With("user.a", "xy")
	for inode, want := range map[Inode]quota.Usage{
		{Ino: Root, Mode: TypeDir, Nlink: 2, Xattrs: attribute}:           {Bytes: 8},
		{Ino: 2, Mode: TypeDir, Nlink: 5, Size: 4096}:                     {Dirs: 1},
		{Ino: 2, Mode: TypeDir}:                                           {},
		{Ino: 2, Mode: TypeRegular, Nlink: 3, Size: 9, Xattrs: attribute}: {Bytes: 17, Files: 3},
		{Ino: 2, Mode: TypeRegular, Size: 9}:                              {Bytes: 9},
		{Ino: 2, Mode: TypeSymlink, Nlink: 1, Size: 1, Target: "x"}:       {Bytes: 1, Files: 1},
	} {
		if got := inode.Usage(); got != want {
			t.Errorf("%+v: got %+v, want %+v", inode, got, want)
		}
	}
}

func TestExtentBlocks(t *testing.T) {
	for extent, want := range map[Extent]BlockRange{
		{Len: BlockSize}:              {},
		{Len: BlockSize + 1}:          {Last: 1},
		{Skip: BlockSize - 1, Len: 2}: {Last: 1},
		{Skip: BlockSize, Len: 1}:     {First: 1, Last: 1},
	} {
		if got := extent.Blocks(); got != want {
			t.Errorf("%+v: got %+v, want %+v", extent, got, want)
		}
	}
}
