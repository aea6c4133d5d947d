import aiohttp, asyncio, sys


async def main():
    async with aiohttp.ClientSession() as session:
        for url in sys.argv[1:]:
            async with session.get(url) as response:
                print(await response.text(), end="")


asyncio.run(main())
