/* libraries NAME SECONDS: main > work > a library whose time goes to hand-written assembly. */
#include "spin.h"
#include <gmp.h>
#include <isa-l/igzip_lib.h>
#include <nettle/gcm.h>
#include <nettle/sha3.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jpeglib.h>

#define SIDE 512

static unsigned char data[SIDE * SIDE * 3], result[2 * sizeof data];

static void hash_with_openssl(void)
{
    SHA512(data, sizeof data, result);
}

static void power_with_gmp(void)
{
    mpz_t number, modulus;
    mpz_inits(number, modulus, NULL);
    mpz_import(number, 256, 1, 1, 0, 0, data);
    mpz_ui_pow_ui(modulus, 3, 1300);
    mpz_powm(number, number, number, modulus);
    mpz_fac_ui(number, 3000);
    mpz_sqrt(number, number);
    mpz_clears(number, modulus, NULL);
}

static void compress_with_jpeg(void)
{
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct image = {.err = jpeg_std_error(&errors)};
    unsigned char *output = result;
    unsigned long size = sizeof result;
    jpeg_create_compress(&image);
    jpeg_mem_dest(&image, &output, &size);
    image.image_width = image.image_height = SIDE;
    image.input_components = 3;
    image.in_color_space = JCS_RGB;
    jpeg_set_defaults(&image);
    jpeg_start_compress(&image, TRUE);
    for (JSAMPROW row = data; row < data + sizeof data; row += sizeof data / SIDE)
        jpeg_write_scanlines(&image, &row, 1);
    jpeg_finish_compress(&image);
    jpeg_destroy_compress(&image);
}

static void encrypt_with_nettle(void)
{
    struct gcm_aes128_ctx cipher;
    struct sha3_256_ctx hash;
    gcm_aes128_set_key(&cipher, data);
    gcm_aes128_set_iv(&cipher, GCM_IV_SIZE, data);
    gcm_aes128_encrypt(&cipher, sizeof data, result, data);
    sha3_256_init(&hash);
    sha3_256_update(&hash, sizeof data, result);
}

static void compress_with_isal(void)
{
    static struct isal_zstream stream;
    isal_deflate_stateless_init(&stream);
    stream.next_in = data;
    stream.avail_in = sizeof data;
    stream.next_out = result;
    stream.avail_out = sizeof result;
    isal_deflate_stateless(&stream);
}

static const struct {
    const char *name;
    void (*run)(void);
} libraries[] = {
    {"crypto", hash_with_openssl},   {"gmp", power_with_gmp},      {"jpeg", compress_with_jpeg},
    {"nettle", encrypt_with_nettle}, {"isal", compress_with_isal},
};

LEAF void work(void (*run)(void), double duration)
{
    while (seconds(CLOCK_THREAD_CPUTIME_ID) < duration)
        run();
}

int main(int argc, char **argv)
{
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (unsigned char)(i * i >> 11);
    for (size_t i = 0; argc == 3 && i < sizeof libraries / sizeof *libraries; i++)
        if (strcmp(argv[1], libraries[i].name) == 0)
            work(libraries[i].run, atof(argv[2]));
    return 0;
}
