-- A cached plan outlives the statistics it was made from, so the functions that
-- clients call are held to the index scans that they were written for. A wait for
-- a lock is cut short so that the client can look for a frozen peer.
DO $$
DECLARE
    entry regprocedure;
BEGIN
    FOR entry IN SELECT p.oid FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
        WHERE p.pronamespace = 'fsmount'::regnamespace AND l.lanname = 'plpgsql' AND p.proretset
    LOOP
        EXECUTE format('ALTER FUNCTION %s SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off
            SET enable_bitmapscan = off SET enable_sort = off SET enable_hashjoin = off SET enable_mergejoin = off', entry);
    END LOOP;
END $$;

ALTER FUNCTION fsmount.acquire SET lock_timeout = '500ms';
ALTER FUNCTION fsmount.tend SET lock_timeout = '1s';
ALTER FUNCTION fsmount.commit SET lock_timeout = '1s';
ALTER FUNCTION fsmount.stage SET lock_timeout = '1s';
ALTER FUNCTION fsmount.attend SET lock_timeout = '1s';
