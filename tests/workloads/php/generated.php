<?php
// generated.php COUNT FOLDER: makes functions and drops them in turn, so that they share addresses.
// Named functions last until a request ends, so these are closures, each in a file of its own.
// made_N calls only part_N, and that calls only the lasting function for N modulo 3.
require __DIR__ . '/common.php';

function lasting_0() { return spin(150000); }
function lasting_1() { return spin(150000); }
function lasting_2() { return spin(150000); }

for ($n = 0; $n < (int) $argv[1]; $n++) {
    $inner = "$argv[2]/part_$n.php";
    $outer = "$argv[2]/made_$n.php";
    file_put_contents($inner, '<?php return fn() => lasting_' . $n % 3 . '();');
    file_put_contents($outer, '<?php return fn($part) => $part();');
    (require $outer)(require $inner);
    unlink($inner);
    unlink($outer);
}
