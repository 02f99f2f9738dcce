package fusefs

import (
	"context"
	"syscall"

	"github.com/fsmount/fsmount/internal/session"
	"github.com/fsmount/fsmount/internal/tree"
	"github.com/fsmount/fsmount/store"
)

// inoBits is the part of a node id that is an inode's number. The rest tells namespaces apart.
const inoBits = 40

// space is one namespace within a mount.
type space struct {
	server *Server
	tree   *tree.Tree
	// base is added to its inode numbers.
	base uint64
	// tenant is set in a mount of many.
	tenant *session.Tenant
	locks  *session.Locks
	// dir is where it appears. Only invalidation uses it.
	dir string
}

// node leaves zero, which stands for no inode, as it is.
func (sp space) node(ino store.Ino) uint64 {
	if ino == 0 {
		return 0
	}
	return sp.base | uint64(ino)
}

func (sp space) sync(ctx context.Context) error {
	switch {
	case sp.tenant != nil:
		return sp.tenant.Sync(ctx)
	case sp.base != 0:
		return sp.tree.Err()
	}
	return sp.server.source.Sync(ctx)
}

// connect keeps the kernel's caches in step with a session.
func (sp space) connect(s session.Session) {
	s.OnStale(sp.invalidate)
	sp.tree.OnSettle(sp.server.device.settle)
}

var forgotten = tree.Failed(syscall.ESTALE)

// locate returns what a node id stands for.
func (s *Server) locate(node uint64) (space, store.Ino) {
	number, ino := uint32(node>>inoBits), store.Ino(node&(1<<inoBits-1))
	if number == 0 {
		return s.first, ino
	}
	if t := s.fleet.Tenant(number); t != nil {
		return s.spaceOf(t), ino
	}
	return space{server: s, tree: forgotten, base: uint64(number) << inoBits}, ino
}

func (s *Server) spaceOf(t *session.Tenant) space {
	return space{server: s, tree: t.Tree(), base: uint64(t.Number) << inoBits, tenant: t, locks: t.Locks()}
}
