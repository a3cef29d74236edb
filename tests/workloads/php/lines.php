<?php
// lines.php SECONDS: the first loop takes three times as long as the second. Neither calls
// anything, so the engine does not save its position in them.
require __DIR__ . '/common.php';

function two_loops()
{
    $sum = 0;
    for ($i = 0; $i < 300000; $i++) $sum += $i; // long
    for ($i = 0; $i < 100000; $i++) $sum += $i; // short
    return $sum;
}

while (has_time()) two_loops(); // call
