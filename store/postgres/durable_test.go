package postgres

import (
	"testing"
	"time"

	"github.com/fsmount/fsmount/internal/pgtest"
	"github.com/fsmount/fsmount/store"
	"github.com/fsmount/fsmount/store/storetest"
)

// A deferred trigger notes the setting as it stands when each transaction commits.
const watchCommits = `
	CREATE TABLE seen (setting text);
	CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN
		INSERT INTO seen VALUES (current_setting('synchronous_commit'));
		RETURN NULL;
	END $$;
	CREATE CONSTRAINT TRIGGER watch AFTER INSERT OR UPDATE OR DELETE ON fsmount.namespaces
		INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note();
	CREATE CONSTRAINT TRIGGER watch AFTER INSERT OR UPDATE OR DELETE ON fsmount.pins
		INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()`

func TestDurableCallsAreSynchronous(t *testing.T) {
	for byDefault, durable := range map[string]string{"off": "on", "remote_apply": "remote_apply"} {
		t.Run(byDefault, func(t *testing.T) {
			ctx, url := t.Context(), withDefault(t, pgtest.URL(t), "synchronous_commit = "+byDefault)
			s, admin := open(t, url), connect(t, url)
			execute(t, admin, watchCommits)
			ran := func(call, want string, err error) {
				t.Helper()
				must(t, err)
				var got string
				must(t, admin.QueryRow(ctx, "WITH s AS (DELETE FROM seen RETURNING *) SELECT string_agg(DISTINCT setting, ' ') FROM s").Scan(&got))
				if got != want {
					t.Errorf("%s committed with synchronous_commit = %s, want %s", call, got, want)
				}
			}

			m := storetest.Create(t, s, "ws")
			ran("Create", durable, nil)
			m.Holder = store.NewToken()
			_, err := s.Acquire(ctx, m.ID, store.Claim{Holder: m.Holder})
			ran("Acquire", durable, err)

			request := store.Request{ID: store.NewToken()}
			must(t, s.Ask(ctx, m.ID, request))
			_, _, err = s.Tend(ctx, m.ID, store.Tending{Holder: m.Holder, Reclaim: true, Grant: request.ID})
			ran("a renewal", "off", err)
			_, _, err = s.Tend(ctx, m.ID, store.Tending{Holder: m.Holder, Reclaim: true})
			ran("reclaiming a turn", durable, err)

			blob := m.Write(m.Make(store.Root, "f", store.TypeRegular), 0, 10)
			b := m.Batch()
			m.Stage(b, blob)
			ran("Commit", durable, s.Commit(ctx, b))
			ran("Release", durable, s.Release(ctx, m.ID, m.Holder, false))
			ran("Pin", durable, s.Pin(ctx, m.ID, "p", 1, time.Hour))
			ran("Unpin", durable, s.Unpin(ctx, m.ID, "p"))
			m.Fork("fork", 1)
			ran("Fork", durable, nil)
			ran("Drop", durable, s.Drop(ctx, m.ID, store.Token{}))
		})
	}
}
