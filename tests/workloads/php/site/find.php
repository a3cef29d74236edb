<?php
// See cart.php.
require __DIR__ . '/../common.php';

function handle_find() { return spin(600000) . openssl_digest(str_repeat('x', 2000000), 'sha512'); }

echo handle_find();
