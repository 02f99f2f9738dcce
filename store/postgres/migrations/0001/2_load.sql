-- The functions only move rows. They exist because their plans stay cached
-- behind a pooler that has no prepared statements. Throughout, f is the family
-- and s the namespace.
--
-- All answer in rows of one type, which reply.go decodes by their kind.
CREATE TYPE fsmount.reply AS (kind "char", n bigint[], a bytea, b bytea, c bytea, parent bigint, name bytea);

CREATE FUNCTION fsmount.none() RETURNS uuid LANGUAGE sql IMMUTABLE
RETURN '00000000000000000000000000000000'::uuid;

CREATE FUNCTION fsmount.alive() RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN 9223372036854775807;

CREATE FUNCTION fsmount.micros(t timestamptz) RETURNS bytea LANGUAGE sql IMMUTABLE
RETURN timestamptz_send(t);

CREATE FUNCTION fsmount.refusal(why bytea) RETURNS fsmount.reply LANGUAGE sql IMMUTABLE
RETURN ROW('!', NULL, why, NULL, NULL, NULL, NULL)::fsmount.reply;

CREATE FUNCTION fsmount.head(h fsmount.namespaces, name text) RETURNS fsmount.reply LANGUAGE sql VOLATILE
RETURN ROW('H',
    ARRAY[h.family, h.ns, h.seq, h.bytes, h.files, h.dirs, h.max_bytes, h.max_file_bytes, h.max_files,
          h.history_ms, h.next_ino, h.next_version, h.beat, h.kind, h.unclean::int, h.members, h.erased],
    uuid_send(h.commit_id) || uuid_send(h.holder) || uuid_send(h.turn),
    fsmount.micros(h.changed) || fsmount.micros(h.renewed) || fsmount.micros(clock_timestamp()) || fsmount.micros(h.attended),
    h.owner, NULL, textsend(name))::fsmount.reply;

CREATE FUNCTION fsmount.name_of(s bigint) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT name FROM fsmount.names WHERE ns = s);
END $$;

CREATE FUNCTION fsmount.numbers(i fsmount.inodes) RETURNS bigint[] LANGUAGE sql IMMUTABLE
RETURN ARRAY[i.ino, i.mode, i.uid, i.gid, i.nlink, i.rdev, i.size, i.allocated, i.version,
             i.atime, i.atime_ns, i.mtime, i.mtime_ns, i.ctime, i.ctime_ns];

-- One inode as of a commit, with its extents if it is small or whole is set.
CREATE FUNCTION fsmount.inode_at(f bigint, s bigint, wanted bigint, at bigint, whole boolean)
RETURNS TABLE (n bigint[], target bytea, xattrs bytea, extents bytea) LANGUAGE sql STABLE AS $$
    SELECT fsmount.numbers(i), i.target, i.xattrs,
           CASE WHEN i.allocated > 0 AND (whole OR i.size <= 1048576) THEN (
               SELECT string_agg(int8send(x.off) || int4send(x.len) || int4send(x.skip) || uuid_send(x.blob), '')
               FROM fsmount.extents x
               WHERE x.family = f AND x.ns = s AND x.ino = i.ino AND x.died > at AND x.born <= at) END
    FROM fsmount.inodes i
    WHERE i.family = f AND i.ns = s AND i.ino = wanted AND i.died > at AND i.born <= at
    LIMIT 1
$$;

-- What a name stood for as of a commit, if it no longer does.
CREATE FUNCTION fsmount.former_child(f bigint, s bigint, dir bigint, wanted bytea, at bigint, newest bigint)
RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT e.ino FROM fsmount.entries e WHERE e.family = f AND e.ns = s AND e.parent = dir
            AND e.died > at AND e.died <= newest AND e.name = wanted AND e.born <= at LIMIT 1);
END $$;

-- The entries that name one inode as of a commit.
CREATE FUNCTION fsmount.names_at(f bigint, s bigint, child bigint, at bigint)
RETURNS SETOF fsmount.entries LANGUAGE sql STABLE AS $$
    SELECT * FROM fsmount.entries e
    WHERE e.family = f AND e.ns = s AND e.ino = child AND e.ino > 0 AND e.died > at AND e.born <= at
    ORDER BY e.died
$$;

CREATE FUNCTION fsmount.blocks_between(f bigint, wanted uuid, first int, last int)
RETURNS SETOF fsmount.reply LANGUAGE sql STABLE AS $$
    SELECT 'B'::"char", ARRAY[k.idx, k.sum]::bigint[], uuid_send(k.blob), k.data, NULL::bytea, NULL::bigint, NULL::bytea
    FROM fsmount.blocks k
    WHERE k.family = f AND k.blob = wanted AND k.idx BETWEEN first AND last
    OFFSET 0
$$;

CREATE FUNCTION fsmount.load(
    wanted text, f bigint, s bigint, at bigint, start bigint, path bytea[], content boolean, dirs bigint[],
    inos bigint[], orphans boolean, ancestry bigint[], since bigint, since_id uuid, everything boolean)
RETURNS SETOF fsmount.reply LANGUAGE plpgsql STABLE AS $$
DECLARE
    h fsmount.namespaces;
BEGIN
    IF s = 0 THEN
        SELECT n.* INTO h FROM fsmount.names m JOIN fsmount.namespaces n USING (family, ns) WHERE m.name = wanted;
    ELSE
        SELECT * INTO h FROM fsmount.namespaces WHERE family = f AND ns = s;
        wanted := fsmount.name_of(s);
    END IF;
    IF h.ns IS NULL THEN
        RETURN NEXT fsmount.refusal('missing');
        RETURN;
    END IF;
    f := h.family;
    s := h.ns;
    IF at = 0 THEN
        at := h.seq;
    END IF;
    IF at <> h.seq OR since <> 0 THEN
        IF EXISTS (SELECT FROM unnest(ARRAY[at, since]) m WHERE m <> 0 AND (
                SELECT m <> since OR since_id IN (c.id, fsmount.none()) FROM fsmount.commits c
                WHERE c.family = f AND c.ns = s AND c.seq = m) IS NOT TRUE) THEN
            RETURN NEXT fsmount.refusal('gone');
            RETURN;
        END IF;
    END IF;
    RETURN NEXT fsmount.head(h, wanted);

    IF start <> 0 THEN
        -- One statement, since starting one costs more than all of these look-ups.
        RETURN QUERY WITH RECURSIVE walk (depth, parent, ino) AS (
            SELECT 0, NULL::bigint, start
            UNION ALL
            SELECT w.depth + 1, w.ino, coalesce(
                (SELECT e.ino FROM fsmount.entries e WHERE e.family = f AND e.ns = s AND e.parent = w.ino
                 AND e.died = fsmount.alive() AND e.name = path[w.depth + 1] AND e.born <= at),
                CASE WHEN at <> h.seq THEN fsmount.former_child(f, s, w.ino, path[w.depth + 1], at, h.seq) END)
            FROM walk w WHERE w.ino IS NOT NULL AND w.depth < cardinality(path))
        SELECT r.* FROM walk w, fsmount.inode_at(f, s, w.ino, at, false) i, LATERAL (
            SELECT 'I'::"char", i.*, w.parent, path[w.depth]
            UNION ALL
            SELECT k.* FROM fsmount.extents x, fsmount.blocks_between(f, x.blob, x.skip / 8000, (x.skip + x.len - 1) / 8000) k
            WHERE content AND w.depth = cardinality(path) AND i.extents IS NOT NULL
              AND x.family = f AND x.ns = s AND x.ino = w.ino AND x.died > at AND x.born <= at) r;
    END IF;

    IF dirs <> '{}' THEN
        RETURN QUERY SELECT 'I'::"char", i.*, e.parent, e.name
        FROM unnest(dirs) d,
             LATERAL (SELECT * FROM fsmount.entries e
                      WHERE e.family = f AND e.ns = s AND e.parent = d AND e.died > at AND e.born <= at OFFSET 0) e,
             fsmount.inode_at(f, s, e.ino, at, false) i;
    END IF;

    IF orphans THEN
        inos := inos || ARRAY(SELECT i.ino FROM fsmount.inodes i
            WHERE i.family = f AND i.ns = s AND i.nlink = 0 AND i.died = fsmount.alive() ORDER BY i.version);
    END IF;
    IF inos <> '{}' THEN
        RETURN QUERY SELECT 'I'::"char", i.*, NULL::bigint, NULL::bytea
        FROM unnest(inos) o, fsmount.inode_at(f, s, o, at, true) i;
    END IF;

    IF ancestry <> '{}' THEN
        RETURN QUERY WITH RECURSIVE up AS (
            SELECT e.parent, e.name, e.ino FROM unnest(ancestry) o, fsmount.names_at(f, s, o, at) e
            UNION
            SELECT e.parent, e.name, e.ino FROM up, fsmount.names_at(f, s, up.parent, at) e)
        SELECT 'E'::"char", ARRAY[up.ino], NULL::bytea, NULL::bytea, NULL::bytea, up.parent, up.name FROM up;
    END IF;

    IF since <> 0 AND since < at THEN
        inos := ARRAY(SELECT i.ino FROM fsmount.inodes i
            WHERE i.family = f AND i.ns = s AND i.born > 0 AND i.born > since AND i.born <= at AND i.died > at
            ORDER BY i.born);
        RETURN QUERY
            SELECT 'I'::"char", i.*, NULL::bigint, NULL::bytea FROM unnest(inos) o, fsmount.inode_at(f, s, o, at, false) i
            UNION ALL
            SELECT 'E', ARRAY[e.ino], NULL, NULL, NULL, e.parent, e.name
            FROM unnest(inos) o, fsmount.names_at(f, s, o, at) e WHERE e.born > since
            UNION ALL (
            SELECT 'i', fsmount.numbers(i), i.target, i.xattrs, NULL, NULL, NULL FROM fsmount.inodes i
            WHERE i.family = f AND i.ns = s AND i.died < fsmount.alive() AND i.died > since AND i.died <= at AND i.born <= since
            ORDER BY i.died)
            UNION ALL (
            SELECT 'e', ARRAY[e.ino], NULL, NULL, NULL, e.parent, e.name FROM fsmount.entries e
            WHERE e.family = f AND e.ns = s AND e.died < fsmount.alive() AND e.died > since AND e.died <= at AND e.born <= since
            ORDER BY e.died);
    END IF;

    IF everything THEN
        RETURN QUERY
            SELECT 'I'::"char", fsmount.numbers(i), i.target, i.xattrs, NULL::bytea, NULL::bigint, NULL::bytea
            FROM fsmount.inodes i WHERE i.family = f AND i.ns = s AND i.died > at AND i.born <= at
            UNION ALL
            SELECT 'E', ARRAY[e.ino], NULL, NULL, NULL, e.parent, e.name
            FROM fsmount.entries e WHERE e.family = f AND e.ns = s AND e.died > at AND e.born <= at
            UNION ALL
            SELECT 'X', ARRAY[x.ino, x.off, x.len, x.skip], uuid_send(x.blob), NULL, NULL, NULL, NULL
            FROM fsmount.extents x WHERE x.family = f AND x.ns = s AND x.died > at AND x.born <= at;
    END IF;
END $$;

CREATE FUNCTION fsmount.list(prefix text) RETURNS SETOF fsmount.reply LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY SELECT (h.head).*
    FROM (SELECT * FROM fsmount.names m WHERE m.name ^@ prefix AND m.ns <> 0 ORDER BY m.name) m,
         LATERAL (SELECT fsmount.head(n, m.name) FROM fsmount.namespaces n WHERE n.family = m.family AND n.ns = m.ns OFFSET 0) h
    ORDER BY m.name;
END $$;
