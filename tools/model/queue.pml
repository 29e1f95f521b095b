/*
 * Who goes next, with timers, gates and a pool; protocol.pml has the crashes. Three holds ask for
 * any member, member 0 or both of a pool of two, on which a keeper serves. A hold's gate may be open,
 * open in time, or stay shut. Member 0 may be blocked for good, and two waiters may be stopped for good.
 *
 * Exclusion: no member has two users.
 * Progress: every run ends, and then each hold that could start has run, and the keeper serves.
 */

#define N 3
#define KEEPER N
#define NOBODY (N + 1)
#define any(test) (test(0) || test(1) || test(2))

mtype = { ARRIVE, LOOK, ASLEEP, HEAD, LOCKED, RUN, DONE, EITHER, ZERO, BOTH, OPEN, TIMED, SHUT };

mtype next[N] = ARRIVE;
mtype need[N];
mtype gate[N];
bool stopped[N];
bool gated[N];       /* as its ticket shows */
bool wants_out[N];   /* the same, of the keeper */
bool head_start[N];  /* it has given the gated ones theirs */
byte sleeps_on[N];
byte lock[2] = NOBODY;
byte users[2];
bool is_blocked;     /* member 0 */
byte stops = 2;

#define waits(i) (next[i] != ARRIVE && next[i] != RUN && next[i] != DONE)
#define is_in_line(i) (waits(i) && !stopped[i])
#ifdef WITHOUT_PASSING
#define goes_first(i) (i < me && is_in_line(i))
#else
#define goes_first(i) (i < me && is_in_line(i) && !(gated[i] && head_start[me]))
#endif
#define is_gated_ahead(i) (i < me && is_in_line(i) && gated[i])
#define cannot_start(i) (gate[i] != OPEN || (is_blocked && need[i] != EITHER))

#define is_free(m) (lock[m] == NOBODY && !(m == 0 && is_blocked))
#define may_get(m) (is_free(m) || lock[m] == KEEPER)
#define fits(has) (need[me] == EITHER -> has(0) || has(1) : has(0) && (need[me] == ZERO || has(1)))
#define needs_keeper (!cannot_start(me) && !fits(is_free) && fits(may_get))

/* The keeper reads from the oldest on, and no further than the first that nobody can pass. */
#define demands(i) (is_in_line(i) && wants_out[i])
#define shields(i) (is_in_line(i) && !gated[i])
#define is_wanted (demands(0) || !shields(0) && (demands(1) || !shields(1) && demands(2)))

/* Nothing wakes a waiter whose predecessor is stopped. A look that would change nothing is left out. */
#if defined(WITHOUT_TIMER)
#define timer_helps false
#elif defined(WITHOUT_LOOKS_WHILE_HELD)
#define timer_helps (lock[0] == NOBODY && lock[1] == NOBODY && has_news)
#else
#define timer_helps has_news
#endif
#define may_pass_soon (!head_start[me] && !cannot_start(me) && any(is_gated_ahead))
#define has_news (!any(goes_first) || may_pass_soon || gated[me] != cannot_start(me))
#define is_woken (!waits(sleeps_on[me]))

inline unlock() {
  lock[0] = (lock[0] == me -> NOBODY : lock[0]);
  lock[1] = (lock[1] == me -> NOBODY : lock[1])
}

#define step(state, condition) d_step { next[me] == state && !stopped[me] && (condition) ->

proctype hold(byte me) {
end:
  do
  :: step(ARRIVE, me == 0 || next[me - 1] != ARRIVE) next[me] = LOOK }
  :: d_step { gate[me] == TIMED && next[me] != ARRIVE -> gate[me] = OPEN }

  :: step(LOOK, !any(goes_first)) next[me] = HEAD }
  :: step(LOOK, any(goes_first))
      gated[me] = cannot_start(me);
      wants_out[me] = false;
      sleeps_on[me] = (goes_first(1) -> 1 : 0);
      next[me] = ASLEEP
    }
  :: step(ASLEEP, is_woken) next[me] = LOOK }
  :: step(ASLEEP, timer_helps) head_start[me] = head_start[me] || may_pass_soon; next[me] = LOOK }

  :: step(HEAD, any(goes_first)) next[me] = LOOK }
  :: step(HEAD, (cannot_start(me) || !fits(is_free)) &&
                (gated[me] != cannot_start(me) || wants_out[me] != needs_keeper))
      gated[me] = cannot_start(me);
      wants_out[me] = needs_keeper
    }
  :: step(HEAD, !cannot_start(me) && fits(is_free))
      lock[1] = (need[me] == BOTH || !is_free(0) -> me : lock[1]);
      lock[0] = (is_free(0) -> me : lock[0]);
      gated[me] = false;
      next[me] = LOCKED
    }
  :: d_step { next[me] == LOCKED && (stopped[me] || any(goes_first)) -> unlock(); next[me] = LOOK }
  :: step(LOCKED, !any(goes_first))
      users[0] = users[0] + (lock[0] == me);
      users[1] = users[1] + (lock[1] == me);
      assert(users[0] <= 1 && users[1] <= 1);
      next[me] = RUN
    }
  :: step(RUN, true)
      users[0] = users[0] - (lock[0] == me);
      users[1] = users[1] - (lock[1] == me);
      unlock();
      next[me] = DONE
    }
  od
}

proctype keeper() {
end:
  do
  :: d_step { lock[1] == NOBODY && !is_wanted -> lock[1] = KEEPER; users[1]++; assert(users[1] == 1) }
  :: d_step { lock[1] == KEEPER && is_wanted -> lock[1] = NOBODY; users[1]-- }
  od
}

#define stop(i) :: d_step { stops > 0 && is_in_line(i) -> stops--; stopped[i] = true }
#define is_stuck(i) (next[i] != DONE && !stopped[i] && !cannot_start(i))

init {
  byte i;
  atomic {
    if :: is_blocked = true :: skip fi;
    for (i : 0 .. N - 1) {
      if :: need[i] = EITHER :: need[i] = ZERO :: need[i] = BOTH fi;
      if :: gate[i] = OPEN :: gate[i] = TIMED :: gate[i] = SHUT fi;
      run hold(i)
    };
    run keeper()
  };
  do
  stop(0)
  stop(1)
  :: break
  od;
  timeout;
  assert(!any(is_stuck));
  assert(lock[1] == KEEPER)
}
