# lines.rb SECONDS: one line of a long method takes three times as long as another.
require_relative "common"

FILLER = "  total += 1\n" * 400

def short
  burn(0.003) # three quarters
  burn(0.001) # a quarter
end

eval(<<~RUBY, binding, "long.rb", 1)
  def long(total)
  #{FILLER.chomp}
    spin(20_000)
  end
RUBY

stop = cpu_seconds + Float(ARGV[0])
while cpu_seconds < stop
  short
  long(0)
end
