-- The view for people. Its two functions return sets so that the settings, which
-- come next, hold them to their indexes whatever the statistics say.

-- A name as text. One that is not UTF-8 would make convert_from raise, so it is escaped.
CREATE FUNCTION fsmount.legible(name bytea) RETURNS text LANGUAGE sql STABLE
RETURN CASE
    WHEN strpos(encode(name, 'escape'), chr(92)) = 0 THEN encode(name, 'escape') -- plain ASCII
    WHEN getdatabaseencoding() IN ('UTF8', 'SQL_ASCII') AND encode(name, 'hex') ~ ('^(?:[0-7].|(?:c[2-9a-f]|d.|e0[ab].|ed[89].'
        || '|e[1-9a-cef][89ab].|(?:f0[9ab].|f[1-3][89ab].|f48.)[89ab].)[89ab].)*$') THEN convert_from(name, 'UTF8')
    ELSE encode(name, 'escape')
END;

-- A file's time may lie outside the years that Postgres has, 4713 BC to 294276.
CREATE FUNCTION fsmount.time_of(seconds bigint, nanoseconds int) RETURNS timestamptz LANGUAGE sql STABLE
RETURN CASE
    WHEN seconds < -210863520000 THEN '-infinity'
    WHEN seconds >= 9224317929600 THEN 'infinity'
    ELSE to_timestamp(seconds) + nanoseconds / 1000 * interval '1 microsecond'
END;

CREATE FUNCTION fsmount.files_in(f bigint, s bigint)
RETURNS TABLE (path text, ino bigint, size bigint, mtime timestamptz, version bigint)
LANGUAGE plpgsql STABLE ROWS 100 AS $$
DECLARE
    type_mask constant int := x'f000'::int;
    directory constant int := x'4000'::int;
    regular   constant int := x'8000'::int;
BEGIN
    RETURN QUERY WITH RECURSIVE walk (path, ino, type, size, mtime, version) AS (
        SELECT NULL::text, 1::bigint, directory, 0::bigint, NULL::timestamptz, 0::bigint
        UNION ALL
        SELECT concat_ws('/', w.path, fsmount.legible(e.name)), e.ino, i.mode & type_mask,
               i.size, fsmount.time_of(i.mtime, i.mtime_ns), i.version
        FROM walk w,
             LATERAL (SELECT * FROM fsmount.entries e
                      WHERE e.family = f AND e.ns = s AND e.parent = w.ino AND e.died = fsmount.alive() OFFSET 0) e,
             LATERAL (SELECT * FROM fsmount.inodes i
                      WHERE i.family = f AND i.ns = s AND i.ino = e.ino AND i.died = fsmount.alive() OFFSET 0) i
        WHERE w.type = directory)
    SELECT w.path, w.ino, w.size, w.mtime, w.version FROM walk w WHERE w.type = regular;
END $$;

-- A file's bytes, in order. Joining them is left to string_agg, since || would copy all before each.
CREATE FUNCTION fsmount.pieces(f bigint, s bigint, file bigint, size bigint)
RETURNS SETOF bytea LANGUAGE plpgsql STABLE ROWS 10 AS $$
DECLARE
    block constant int := 8000;
    x record;
    piece bytea;
    done bigint := 0;
BEGIN
    FOR x IN (SELECT off, len, skip, blob FROM fsmount.extents
              WHERE family = f AND ns = s AND ino = file AND died = fsmount.alive() ORDER BY off)
             UNION ALL SELECT size, 0, 0, NULL -- for a hole at the end
    LOOP
        WHILE done < x.off LOOP
            piece := decode(repeat('00', least(x.off - done, 1048576)::int), 'hex');
            done := done + length(piece);
            RETURN NEXT piece;
        END LOOP;
        -- substr takes a start before 1, and counts the length from there.
        FOR piece IN SELECT substr(data, x.skip - idx * block + 1, x.len) FROM fsmount.blocks
            WHERE family = f AND blob = x.blob AND idx BETWEEN x.skip / block AND (x.skip + x.len - 1) / block ORDER BY idx
        LOOP
            done := done + length(piece);
            RETURN NEXT piece;
        END LOOP;
        IF done <> x.off + x.len THEN
            RAISE 'content of inode % is missing: run fsmount fsck', file USING ERRCODE = 'data_corrupted';
        END IF;
    END LOOP;
END $$;

-- Content is a subquery so that only the rows which a query keeps pay for it.
CREATE VIEW fsmount.files AS
SELECT m.name AS namespace, w.path, w.size, w.mtime, w.version,
       CASE WHEN w.size <= 1000000000 THEN -- a bytea holds less than 1 GiB
           (SELECT coalesce(string_agg(piece, ''), '') FROM fsmount.pieces(m.family, m.ns, w.ino, w.size) piece)
       END AS content
FROM fsmount.names m, fsmount.files_in(m.family, m.ns) w;

COMMENT ON VIEW fsmount.files IS 'The regular files of every namespace, as last saved. Filter on namespace to read only that one.';
