// What every kernel assumes: its shape, and how a team shares work.
//
// A team is a work-group. On a CPU it is one work-item that handles 512-bit words; on a GPU it is
// many work-items that handle neighbouring 64-bit words. The same loops serve both.

#ifndef GROUP
#define GROUP 1  // work-items in a team
#endif
#ifndef LANES
#define LANES 8  // 64-bit lanes in a word: 8 or 1
#endif
#ifndef WIDE
#define WIDE 0  // 1 when transactions have weights, or counts may pass 32 bits
#endif

#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#define CPU_KERNEL KERNEL  // only for teams of one
#define GPU_KERNEL KERNEL  // only for larger ones
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define NONE 0xffffffffu

#if WIDE
typedef ulong count_t;
#else
typedef uint count_t;
#endif

// Words are loaded from any 8-byte boundary. A kernel's parameter would be assumed to be aligned to a whole
// word all the same, so parameters point at lanes, and are cast.
#if LANES == 8
typedef ulong8 word __attribute__((aligned(8)));
#else
typedef ulong word;
#endif

#if GROUP == 1
#define WORK_ITEM 0u
#define SHARED __private
#define team_sync()
#define team_add(at, amount) ((*(at) += (amount)) - (amount))
#define team_or(at, bits) (*(at) |= (bits))
#define team_max(at, value) (*(at) = max(*(at), value))
#define team_append(list, size, value, wanted) ((list)[*(size)] = (value), *(size) += (wanted))
#else
#define WORK_ITEM ((uint)get_local_id(0))
#define SHARED __local
#define team_sync() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
// Updates of 32-bit memory that only this team touches. team_add returns the old value.
#define team_add(at, amount) atomic_add(at, amount)
#define team_or(at, bits) atomic_or(at, bits)
#define team_max(at, value) atomic_max(at, value)
// The list needs one spare place, which a team of one writes to instead of branching.
#define team_append(list, size, value, wanted) if (wanted) (list)[atomic_inc(size)] = (value)
#endif

#define LEADER (WORK_ITEM == 0)
#define TEAM ((uint)get_group_id(0))
#define TEAMS ((uint)get_num_groups(0))

// Share the indices first <= i < end among the team.
#define TEAM_FOR(i, first, end) for (uint i = (first) + WORK_ITEM; i < (end); i += GROUP)

// For kernels launched with a work-item per task: name this one's task, or leave.
#define TAKE_TASK(task, tasks)        \
    const uint task = get_global_id(0); \
    if (task >= (tasks)) return

// The sum of `value` over the work-items before this one; *total gets that over all. The whole team calls this.
#define SCAN_RUN (GROUP < 8 ? GROUP : 8)
#define SCAN_ROOM (GROUP + GROUP / SCAN_RUN)
INLINE uint team_sum_before(uint value, SHARED uint *room, uint *total)
{
    const uint own_run = WORK_ITEM / SCAN_RUN;
    uint before = 0;
    room[WORK_ITEM] = value;
    team_sync();
    for (uint other = own_run * SCAN_RUN; other < WORK_ITEM; other++) before += room[other];
    if (WORK_ITEM % SCAN_RUN == SCAN_RUN - 1) room[GROUP + own_run] = before + value;
    team_sync();
    *total = 0;
    for (uint run = 0; run < GROUP / SCAN_RUN; run++) {
        before += run < own_run ? room[GROUP + run] : 0;
        *total += room[GROUP + run];
    }
    team_sync();
    return before;
}

// Add to a 64-bit total that many teams share, as its two halves, since 64-bit atomics are optional.
INLINE void add_to_shared_total(volatile __global uint *halves, uint amount)
{
    if (amount && atomic_add(halves, amount) + amount < amount) atomic_inc(halves + 1);
}

INLINE uint ceil_div(uint value, uint unit) { return (value + unit - 1) / unit; }

// Where the given part starts, when `size` things are cut into `parts` nearly equal parts.
INLINE uint part_start(uint size, uint part, uint parts) { return (uint)((ulong)size * part / parts); }
