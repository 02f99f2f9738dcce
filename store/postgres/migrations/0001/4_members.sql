-- Writes under the namespace's row lock, so that a frozen member can be found as a frozen holder is.
CREATE FUNCTION fsmount.attend(
    f bigint, s bigint, as_holder uuid, expelled uuid[], joining boolean,
    member uuid, new_owner bytea, new_beat bigint, new_seen bigint, new_locks bytea, quitting boolean, ring boolean)
RETURNS SETOF fsmount.reply LANGUAGE plpgsql AS $$
DECLARE
    h fsmount.namespaces;
    ignored text;
BEGIN
    IF member = fsmount.none() AND expelled = '{}' THEN
        SELECT * INTO h FROM fsmount.namespaces WHERE family = f AND ns = s;
    ELSE
        SELECT * INTO h FROM fsmount.namespaces WHERE family = f AND ns = s FOR NO KEY UPDATE;
    END IF;
    IF NOT FOUND THEN
        RETURN NEXT fsmount.refusal('missing');
        RETURN;
    END IF;
    IF member <> fsmount.none() OR expelled <> '{}' THEN
        ignored := CASE WHEN joining OR expelled <> '{}' THEN fsmount.durably() ELSE fsmount.hastily() END;
        IF h.holder = as_holder AND as_holder <> fsmount.none() THEN
            DELETE FROM fsmount.members WHERE family = f AND ns = s AND id = ANY (expelled);
            IF joining THEN
                INSERT INTO fsmount.members VALUES (f, s, member, new_beat - 1, clock_timestamp(), 0, '', '') ON CONFLICT DO NOTHING;
            END IF;
        END IF;
        UPDATE fsmount.members SET beat = new_beat, renewed = clock_timestamp(), seen = new_seen, owner = new_owner, locks = new_locks
        WHERE family = f AND ns = s AND id = member AND beat < new_beat;
        IF quitting THEN
            DELETE FROM fsmount.members WHERE family = f AND ns = s AND id = member;
        END IF;
        UPDATE fsmount.namespaces SET (members, attended) = (
            SELECT count(*), coalesce(max(m.renewed), 'epoch') FROM fsmount.members m WHERE m.family = f AND m.ns = s)
        WHERE family = f AND ns = s RETURNING * INTO h;
    END IF;
    IF ring THEN
        PERFORM pg_notify('fsmount', s::text);
    END IF;
    RETURN NEXT fsmount.head(h, fsmount.name_of(s));
    RETURN QUERY SELECT 'M'::"char", ARRAY[m.beat, m.seen], uuid_send(m.id), fsmount.micros(m.renewed), m.locks, NULL::bigint, m.owner
    FROM fsmount.members m WHERE m.family = f AND m.ns = s ORDER BY m.id;
END $$;
