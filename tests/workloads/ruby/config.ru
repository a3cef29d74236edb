# A Sinatra application whose workers each leave after a few requests. Only one handler compresses.
require "json"
require "sinatra/base"
require "zlib"
require_relative "common"

class Store < Sinatra::Base
  REQUESTS_PER_WORKER = 8
  PICTURE = Random.bytes(1 << 19)
  served = 0

  def price_list
    burn(0.015)
    JSON.generate((1..100).map { |n| { id: n, price: n * 3 } })
  end

  get("/prices") { price_list }
  get("/picture") { Zlib::Deflate.deflate(PICTURE).size.to_s }

  after { Process.kill("TERM", Process.pid) if (served += 1) == REQUESTS_PER_WORKER }
end

run Store
