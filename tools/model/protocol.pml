/*
 * The protocol of docs/protocol.md, with crashes. A client is a `hold` and its guardian; the last is
 * a keeper. Either half can be killed between any two steps, a waiter can be stopped for good, and a
 * clean-up can fail. The token is left out, since nothing between holds rests on it.
 *
 * Exclusion: no payload starts while a process of another lives, or before its clean-up succeeded.
 * Progress: every run ends, and with each hold done, killed or stopped.
 */

#define N 4
#define KEEPER (N - 1)
#define NOBODY N
#define any(test) (test(0) || test(1) || test(2) || test(KEEPER))

/* The guardian's next step. */
mtype = { ARRIVE, WAIT, SWEEP, REDO_CLEANUP, DROP_RECORDS, LOOK_AGAIN, RECORD, START, RUN,
          CLEAN_UP, WITHDRAW, UNLOCK, GONE };

mtype next[N] = ARRIVE;
bool hold_lives[N] = true;
bool stopped[N];
bool payload_lives[N];
bool record[N];
byte place[N];  /* of a waiting ticket, from 1; 0 without one */
byte tickets;
byte lock = NOBODY;
bool dirty;     /* the device needs its clean-up */
byte harm = 4;  /* kills, stops and failures yet to come */

#define waits(i) (place[i] > 0 && !stopped[i])
#define goes_first(i) (waits(i) && (me == KEEPER || place[i] < place[me]))
#define may_start (!stopped[me] && !any(goes_first))
#define runs(i) payload_lives[i]
#define is_recorded(i) record[i]
#define is_unfinished(i) (i != KEEPER && !stopped[i] && (hold_lives[i] || next[i] != GONE))

/* The kernel's part: locks end with the last process that has them. */
inline drop_locks_of(i) {
  if
  :: !hold_lives[i] && next[i] == GONE -> place[i] = 0; lock = (lock == i -> NOBODY : lock)
  :: else
  fi
}

proctype client(byte me) {
  byte i;
end:
  do
  :: d_step { next[me] == ARRIVE && me != KEEPER -> tickets++; place[me] = tickets; next[me] = WAIT }
  :: d_step { next[me] == ARRIVE && me == KEEPER -> next[me] = WAIT }
  :: d_step { next[me] == WAIT && !hold_lives[me] -> next[me] = GONE; drop_locks_of(me) }
  :: d_step { next[me] == WAIT && may_start && lock == NOBODY -> lock = me; next[me] = SWEEP }

  /* Recovery, from the records alone. */
  :: d_step {
      next[me] == SWEEP ->
      for (i : 0 .. N - 1) { payload_lives[i] = payload_lives[i] && !record[i] };
      i = 0;
      next[me] = (any(is_recorded) -> REDO_CLEANUP : LOOK_AGAIN)
    }
  :: d_step { next[me] == REDO_CLEANUP -> dirty = false; next[me] = DROP_RECORDS }
  :: d_step { next[me] == REDO_CLEANUP && harm > 0 -> harm--; lock = NOBODY; next[me] = WAIT }
  :: d_step {
      next[me] == DROP_RECORDS ->
      for (i : 0 .. N - 1) { record[i] = false };
      i = 0;
      next[me] = LOOK_AGAIN
    }
  :: d_step { next[me] == LOOK_AGAIN && may_start -> next[me] = RECORD }
  :: d_step { next[me] == LOOK_AGAIN && !may_start -> lock = NOBODY; next[me] = WAIT }

#ifdef WITHOUT_HELD_RECORD
  :: d_step { next[me] == RECORD -> next[me] = START }
  :: d_step { next[me] == START -> assert(!any(runs));
#else
  :: d_step { next[me] == RECORD -> record[me] = true; next[me] = START }
  :: d_step { next[me] == START -> assert(!any(runs) && !dirty);
#endif
      payload_lives[me] = true; dirty = true; place[me] = 0; next[me] = RUN
    }

  /* A job ends by itself or at its limit; a server when it is wanted, or its keeper dies. */
  :: d_step {
      next[me] == RUN && (me != KEEPER || any(waits) || !hold_lives[me]) ->
      payload_lives[me] = false; next[me] = CLEAN_UP
    }
  :: d_step { next[me] == CLEAN_UP -> dirty = false; next[me] = WITHDRAW }
  :: d_step { next[me] == CLEAN_UP && harm > 0 -> harm--; next[me] = UNLOCK }
  :: d_step { next[me] == WITHDRAW -> record[me] = false; next[me] = UNLOCK }
  :: d_step { next[me] == UNLOCK -> lock = NOBODY; next[me] = GONE }

  /* `hold`, once its guardian is gone. It has adopted the tree, and shares the lock. */
  :: d_step { next[me] == GONE && hold_lives[me] && payload_lives[me] -> payload_lives[me] = false }
  :: d_step {
      next[me] == GONE && hold_lives[me] && !payload_lives[me] && !stopped[me] ->
      hold_lives[me] = false; drop_locks_of(me)
    }
  od
}

/*
 * It may rest at any moment, so progress never hangs on further harm. The death of one half of a
 * client continues the other, which from then on cannot be kept stopped.
 */
#define can(condition) d_step { harm > 0 && (condition) -> harm--;
#define harm_to(i) \
  :: can(hold_lives[i]) hold_lives[i] = false; stopped[i] = false; drop_locks_of(i) } \
  :: can(next[i] != GONE) next[i] = GONE; stopped[i] = false; drop_locks_of(i) } \
  :: can(hold_lives[i] && next[i] != GONE && waits(i)) stopped[i] = true }

init {
  atomic { run client(0); run client(1); run client(2); run client(KEEPER) };
  do
  harm_to(0)
  harm_to(1)
  harm_to(2)
  harm_to(KEEPER)
  :: break
  od;
  timeout;
  assert(!any(is_unfinished))
}
