// Notice a driver that cuts loops short. Mesa's llvmpipe allows a work-item 65,535 turns in all, then leaves every
// later loop at once, and says nothing. So a work-item that can still run a short loop as it ends has lost none.
//
// oclfim/device/programs.py gives every kernel a Watch and this loop, but only on a device that was seen to do so.

typedef struct {
    uint turns;  // of that last loop; read from memory, so that the compiler cannot do without it
    uint cut_short;
} Watch;

static inline void run_last_loop(volatile __global Watch *watch)
{
    uint turns = 0;
    while (turns < watch->turns) turns++;
    if (turns < watch->turns) watch->cut_short = 1;
}
