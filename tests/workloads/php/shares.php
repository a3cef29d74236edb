<?php
// shares.php SECONDS: prints the CPU seconds that each of three functions took.
require __DIR__ . '/common.php';

function heavy() { return spin(mt_rand(400000, 800000)); }
function medium() { return array_sum(array_map(fn($n) => spin($n), [150000, 150000])); }
function light() { return strlen(hash('sha512', str_repeat('x', 300000))); }

$seconds = ['heavy' => 0, 'medium' => 0, 'light' => 0];
while (has_time()) {
    foreach (array_keys($seconds) as $name) {
        $start = cpu_seconds();
        $name();
        $seconds[$name] += cpu_seconds() - $start;
    }
}
fwrite(STDERR, json_encode($seconds) . "\n");
