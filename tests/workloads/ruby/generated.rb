# generated.rb COUNT SECONDS: makes code, runs it that long and drops it, so that it shares
# addresses. Whatever has the number N in its name or file calls only what has the same, and in the
# end a C function that N chooses.
require "zlib"
require_relative "common"

TEXT = Random.bytes(50_000)

Integer(ARGV[0]).times do |n|
  number = format("%04d", n)
  eval(<<~RUBY, TOPLEVEL_BINDING, "made_#{number}.rb")
    class Made#{number}
      def outer_#{number} = [1].each { inner_#{number} }
      define_method(:inner_#{number}) do
        stop = cpu_seconds + #{Float(ARGV[1])}
        Zlib.#{(n * n / 7).odd? ? "crc32" : "adler32"}(TEXT) while cpu_seconds < stop
      end
    end
    proc { Made#{number}.new.outer_#{number} }.call
  RUBY
  Object.send(:remove_const, "Made#{number}")
  GC.start(full_mark: n % 8 == 0)
end
