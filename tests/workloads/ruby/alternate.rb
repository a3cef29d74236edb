# alternate.rb SECONDS [fiddle]: two methods take turns of 50 microseconds, each in another C
# library. With fiddle, both reach their library through one and the same C method.
require "fiddle"
require "openssl"
require "zlib"
require_relative "common"

TEXT = Random.bytes(8000)

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

def c_function(name, *arguments)
  library = File.read("/proc/self/maps")[%r{/\S*/#{name[0]}\.so\S*}]
  Fiddle::Function.new(Fiddle.dlopen(library)[name[1]], arguments, Fiddle::TYPE_LONG)
end

LONG = Fiddle::TYPE_LONG
POINTER = Fiddle::TYPE_VOIDP
CRC32 = ARGV[1] == "fiddle" && c_function(%w[libz crc32], LONG, POINTER, LONG)
SHA512 = ARGV[1] == "fiddle" && c_function(%w[libcrypto SHA512], POINTER, LONG, POINTER)
DIGEST = OpenSSL::Digest.new("SHA512")

def uses_zlib
  stop = now + 50e-6
  CRC32 ? CRC32.call(0, TEXT, TEXT.size) : Zlib.crc32(TEXT) while now < stop
end

def uses_crypto
  stop = now + 50e-6
  SHA512 ? SHA512.call(TEXT, TEXT.size, nil) : DIGEST.update(TEXT) while now < stop
end

stop = cpu_seconds + Float(ARGV[0])
while cpu_seconds < stop
  100.times do
    uses_zlib
    uses_crypto
  end
end
