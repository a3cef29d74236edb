<?php
// This page and find.php have one shape, so that without opcache they get the same addresses.
require __DIR__ . '/../common.php';

function handle_cart() { return spin(600000) . hash('sha512', str_repeat('x', 1200000)); }

echo handle_cart();
