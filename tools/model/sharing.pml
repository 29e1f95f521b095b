/*
 * Sharing one card, with crashes. A client is a `hold` with its guardian, and can be killed between
 * any two steps. There is no queue, since exclusion does not rest on it. The first client wants the
 * card alone; the others share it, and any two of them fit but not all three.
 *
 * Exclusion: the payloads that live never exceed the memory, and a clean-up runs beside none.
 * Recovery ends no payload whose hold lives. Progress: each client that is not killed gets to run.
 */

#define N 4
#define NOBODY N
#define MEMORY 4
#define size(i) (i == 0 -> MEMORY : 2)
#define sum(part) (part(0) + part(1) + part(2) + part(3))
#define any(test) (test(0) || test(1) || test(2) || test(3))

mtype = { WAIT, SWEEP, ADD_UP, RECORD, ADMIT, START, RUN, LEAVE, UNLOCK, GONE };

mtype next[N] = WAIT;
bool locks[N];  /* the member's byte: the first to write, and the others to read */
bool record[N];
bool owned[N];  /* the record's first byte */
bool payload_lives[N];
byte admission = NOBODY;
byte harm = 2;

#define is_another(i) (i != me && locks[i])
#define is_lost(i) (record[i] && !owned[i])
#define is_unswept(i) (is_lost(i) && payload_lives[i])
#define counted(i) (record[i] && owned[i] -> size(i) : 0)
#define used(i) (payload_lives[i] -> size(i) : 0)
#define runs(i) payload_lives[i]
#define is_unfinished(i) (next[i] != GONE)
#define fits (sum(counted) + size(me) <= MEMORY)

#ifdef WITHOUT_ADMISSION
#define may_lock (me == 0 -> !any(is_another) : !locks[0])
#else
#define may_lock (me == 0 -> !any(is_another) : !locks[0] && admission == NOBODY)
#endif

inline unlock(i) { locks[i] = false; admission = (admission == i -> NOBODY : admission) }

/* For each hold that has left its record, once nobody else has the lock. */
inline clean_up() {
  if
  :: !any(is_another) ->
     assert(!any(runs));
     for (i : 0 .. N - 1) { record[i] = false };
     i = 0
  :: else
  fi
}

proctype client(byte me) {
  byte i;
end:
  do
  /* A waiter looks again only when a record has changed. */
  :: d_step {
      next[me] == WAIT && may_lock && fits ->
      locks[me] = true; admission = (me == 0 -> admission : me); next[me] = SWEEP
    }
  :: d_step {
      next[me] == SWEEP ->
      for (i : 0 .. N - 1) { payload_lives[i] = payload_lives[i] && !is_lost(i) };
      i = 0;
      clean_up();
      next[me] = ADD_UP
    }
  :: d_step { next[me] == ADD_UP && any(is_unswept) -> next[me] = SWEEP }
  :: d_step { next[me] == ADD_UP && !any(is_unswept) && fits -> next[me] = RECORD }
  :: d_step { next[me] == ADD_UP && !any(is_unswept) && !fits -> unlock(me); next[me] = WAIT }
  :: d_step { next[me] == RECORD -> record[me] = true; owned[me] = true; next[me] = ADMIT }
  :: d_step {
      next[me] == ADMIT -> admission = (admission == me -> NOBODY : admission); next[me] = START
    }
  :: d_step {
      next[me] == START ->
      payload_lives[me] = true; assert(sum(used) <= MEMORY); next[me] = RUN
    }
  :: d_step { next[me] == RUN -> assert(runs(me)); payload_lives[me] = false; next[me] = LEAVE }
  /* A neighbour that was lost meanwhile keeps its record, and is swept by the next to come. */
  :: d_step {
      next[me] == LEAVE ->
#ifdef WITHOUT_LOOK_FOR_LOST
      clean_up();
#else
      if
      :: !any(is_unswept) -> clean_up()
      :: else
      fi;
#endif
      owned[me] = false; next[me] = UNLOCK
    }
  :: d_step { next[me] == UNLOCK -> unlock(me); next[me] = GONE }
  od
}

#define harm_to(i) \
  :: d_step { harm > 0 && next[i] != GONE -> harm--; unlock(i); owned[i] = false; next[i] = GONE }

init {
  atomic { run client(0); run client(1); run client(2); run client(3) };
  do
  harm_to(0)
  harm_to(1)
  harm_to(2)
  harm_to(3)
  :: break
  od;
  timeout;
  assert(!any(is_unfinished))
}
