const std = @import("std");

/// Each work-item sorts a few numbers, and stores the square of the middle one.
export fn squares(out: [*]addrspace(.global) u32) callconv(.kernel) void {
    const id = @workItemId(0);
    var numbers: [5]u32 = undefined;
    for (&numbers, 0..) |*number, index| number.* = (@as(u32, @intCast(index)) + id) * 7 % 10;
    std.sort.insertion(u32, &numbers, {}, std.sort.asc(u32));
    out[id] = numbers[2] * numbers[2];
}
