<?php
// waits.php ROUNDS: prints the seconds that each of two functions slept.
function long_nap() { usleep(300000); }
function short_nap() { usleep(100000); }

$seconds = ['long_nap' => 0, 'short_nap' => 0];
for ($round = 0; $round < (int) $argv[1]; $round++) {
    foreach (array_keys($seconds) as $name) {
        $start = hrtime(true);
        $name();
        $seconds[$name] += (hrtime(true) - $start) / 1e9;
    }
}
fwrite(STDERR, json_encode($seconds) . "\n");
