<?php
// What the PHP workloads share.

function cpu_seconds(): float
{
    $usage = getrusage();
    return $usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec']
        + ($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']) / 1e6;
}

function spin(int $turns): int
{
    $sum = 1;
    for ($i = 0; $i < $turns; $i++) $sum = ($sum * 31 + $i) % 1000003;
    return $sum;
}

// Whether the CPU time that the first argument asks for is still to be used.
function has_time(): bool
{
    return cpu_seconds() < (float) $_SERVER['argv'][1];
}
