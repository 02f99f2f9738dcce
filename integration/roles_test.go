package integration

import (
	"crypto/rand"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgerrcode"
)

// documentedRoles runs the manual's SQL, with role names of the test's own, and returns their URLs.
func documentedRoles(t *testing.T, db *database) (urls map[string]string) {
	block := regexp.MustCompile("(?s)```sql\n(CREATE ROLE.*?)```").FindStringSubmatch(contentOf("../docs/postgres.md"))
	if block == nil {
		t.Fatal("docs/postgres.md makes no roles")
	}
	prefix := "fsmount_test_" + strings.ToLower(rand.Text()) + "_"
	db.sql(strings.ReplaceAll(block[1], "fsmount_", prefix))
	urls = map[string]string{}
	for _, name := range []string{"owner", "writer", "reader"} {
		role := prefix + name
		t.Cleanup(func() { db.sql("DROP OWNED BY " + role + " CASCADE; DROP ROLE " + role) })
		db.sql("ALTER ROLE " + role + " PASSWORD '" + password + "'")
		urls[name] = editURL(t, db.url, func(u *url.URL) { u.User = url.UserPassword(role, password) })
	}
	return urls
}

func TestDocumentedRoles(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	urls := documentedRoles(t, db)
	writer, reader := db.host().via(urls["writer"]), db.host().via(urls["reader"])
	writer.fsmount("namespaces").exits(1, "permission denied")
	db.host().via(urls["owner"]).ok("namespaces")

	content := noise(1, 1<<20)
	m := writer.mount("ns")
	m.write("before", content)
	m.stop()
	must(t, runSQL(urls["owner"], contentOf("../deploy/postgres/partition.sql")))

	// The rows and the rights have come through partitioning.
	m = m.restart()
	m.expect("before", content)
	m.write("after", content)
	writer.ok("snapshot", "ns", "s")
	writer.ok("fork", "ns", "copy")
	writer.ok("drop", "copy", "--yes")
	writer.ok("gc")
	follower := reader.mount("ns", "--read-only")
	follower.expect("after", content)
	follower.stop()
	m.stop()
	var files int
	must(t, runSQL(urls["reader"], "SELECT count(content) FROM fsmount.files", &files))
	equal(t, "files in the view", files, 2)
	reader.ok("fsck")
	reader.fed("x").fsmount("put", "ns", "f").exits(1, "permission denied")

	for _, change := range []string{
		"CREATE TABLE fsmount.more ()", "ALTER TABLE fsmount.inodes ADD more int", "TRUNCATE fsmount.blocks",
		"DROP TABLE fsmount.pins", "DROP FUNCTION fsmount.commit",
	} {
		if err := runSQL(urls["writer"], change); err == nil || !strings.Contains(err.Error(), pgerrcode.InsufficientPrivilege) {
			t.Errorf("the writer's %s: %v", change, err)
		}
	}
}
