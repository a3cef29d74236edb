<?php
// alternate.php SECONDS: two functions take turns of 50 microseconds, each in another C library.
require __DIR__ . '/common.php';

function uses_crypto(string $text)
{
    for ($end = hrtime(true) + 50000; hrtime(true) < $end;) openssl_digest($text, 'sha512');
}

// Debian's PHP has zlib built in, and conda-forge's libxml2.
function uses_other(string $text)
{
    for ($end = hrtime(true) + 50000; hrtime(true) < $end;) {
        function_exists('gzdeflate') ? gzdeflate($text) : simplexml_load_string($text);
    }
}

$text = '<a>' . str_repeat('<b>some text</b>', 150) . '</a>';
while (has_time()) {
    for ($i = 0; $i < 100; $i++) {
        uses_crypto($text);
        uses_other($text);
    }
}
